sources += files(
  'classes.c',
  'runs.c',
)
