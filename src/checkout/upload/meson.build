sources += files(
  'cache.c',
  'index.c',
  'open.c',
  'packer.c',
  'record.c',
  'scan.c',
  'send.c',
  'unpack.c',
)
