sources += files(
  'build_log.c',
  'uplink.c',
)
