sources += files(
  'build_log.c',
  'context.c',
  'log_stream.c',
  'uplink.c',
)
