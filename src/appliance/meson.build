sources += files(
  'admin_token.c',
  'assembly.c',
  'demo.c',
  'serve.c',
  'settings.c',
)
