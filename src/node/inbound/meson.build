sources += files(
  'inbound.c',
  'wire.c',
)
