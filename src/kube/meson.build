sources += files(
  'access.c',
  'capacity.c',
  'client.c',
  'diagnosis.c',
  'watch.c',
)
