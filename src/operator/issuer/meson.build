sources += files(
  'issuer.c',
  'key_ring.c',
)
