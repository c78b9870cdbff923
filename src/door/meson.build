sources += files(
  'door.c',
  'passage.c',
)
