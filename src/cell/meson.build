sources += files(
  'admission.c',
  'cell.c',
  'execution.c',
  'node.c',
  'routes.c',
  'uplink.c',
)
