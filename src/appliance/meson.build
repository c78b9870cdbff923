sources += files(
  'assembly.c',
  'demo.c',
  'serve.c',
  'settings.c',
)
