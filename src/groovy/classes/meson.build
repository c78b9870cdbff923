sources += files(
  'codebase.c',
  'declare.c',
  'index.c',
  'link.c',
  'reach.c',
)
