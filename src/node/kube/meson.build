sources += files(
  'capacity.c',
  'cluster.c',
  'driver.c',
  'examine.c',
  'link.c',
  'manifest.c',
  'pod.c',
  'service.c',
  'store.c',
)
