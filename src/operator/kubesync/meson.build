sources += files(
  'absorb.c',
  'kubesync.c',
  'push.c',
  'sources.c',
  'start.c',
  'writes.c',
)
