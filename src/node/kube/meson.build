sources += files(
  'cluster.c',
  'link.c',
  'manifest.c',
  'pod.c',
  'service.c',
)
