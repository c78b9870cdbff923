sources += files(
  'access.c',
  'capacity.c',
  'client.c',
  'diagnosis.c',
  'lease.c',
  'watch.c',
)
