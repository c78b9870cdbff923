sources += files(
  'args.c',
  'completion.c',
  'manual.c',
  'program.c',
)
