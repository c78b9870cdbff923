sources += files(
  'adoption.c',
  'calls.c',
  'data.c',
  'gitlab.c',
  'manager.c',
  'runners.c',
  'status.c',
)
