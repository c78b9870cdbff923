sources += files(
  'link.c',
  'login.c',
)
