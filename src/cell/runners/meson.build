sources += files(
  'check.c',
  'listener.c',
  'login_test.c',
  'module.c',
  'runner.c',
  'takeover.c',
  'workspaces.c',
)
