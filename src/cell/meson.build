sources += files(
  'admission.c',
  'build_log.c',
  'bundle.c',
  'cell.c',
  'cloud.c',
  'collection.c',
  'execution.c',
  'node.c',
  'routes.c',
  'source.c',
  'uplink.c',
)
