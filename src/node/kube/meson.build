sources += files(
  'capacity.c',
  'cluster.c',
  'driver.c',
  'link.c',
  'manifest.c',
  'pod.c',
  'service.c',
)
