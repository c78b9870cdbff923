sources += files(
  'admin_token.c',
  'assembly.c',
  'demo.c',
  'health.c',
  'serve.c',
  'settings.c',
)
