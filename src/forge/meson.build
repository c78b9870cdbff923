sources += files(
  'event.c',
  'signature.c',
  'status.c',
)
