sources += files(
  'check.c',
  'inbound_launcher.c',
  'listener.c',
  'login_test.c',
  'module.c',
  'runner.c',
  'ssh_launcher.c',
  'takeover.c',
  'workspaces.c',
  'workspaces_sweep.c',
)
