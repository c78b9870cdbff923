sources += files(
  'event.c',
  'filter.c',
  'signature.c',
  'status.c',
)
