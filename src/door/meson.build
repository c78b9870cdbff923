sources += files(
  'connect_slot.c',
  'door.c',
  'proxy.c',
)
