sources += files(
  'builtins.c',
  'check.c',
  'classes.c',
  'jdk.c',
  'uses.c',
)
