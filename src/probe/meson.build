sources += files(
  'probe.c',
)
