sources += files(
  'check.c',
  'login_test.c',
  'runner.c',
  'takeover.c',
  'workspaces.c',
)
