sources += files(
  'capacity_query.c',
  'cloud.c',
  'managers.c',
  'module.c',
  'tunnel.c',
)
