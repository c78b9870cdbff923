sources += files(
  'check.c',
  'login_test.c',
  'module.c',
  'runner.c',
  'takeover.c',
  'workspaces.c',
)
