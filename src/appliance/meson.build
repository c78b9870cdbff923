sources += files(
  'admin_token.c',
  'assembly.c',
  'crds.c',
  'demo.c',
  'health.c',
  'serve.c',
  'settings.c',
)
