sources += files(
  'build_log.c',
  'context.c',
  'uplink.c',
)
