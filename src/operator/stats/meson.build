sources += files(
  'metrics.c',
  'statistics.c',
  'usage.c',
)
