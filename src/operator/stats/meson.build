sources += files(
  'metrics.c',
  'reconciler.c',
  'statistics.c',
  'usage.c',
)
