sources += files(
  'cells.c',
  'clouds.c',
  'egress.c',
  'fleet.c',
  'health.c',
  'liveness.c',
  'loopback.c',
  'placement.c',
  'resolver.c',
)
