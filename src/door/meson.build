sources += files(
  'door.c',
  'passage.c',
  'turn.c',
)
