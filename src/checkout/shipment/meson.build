sources += files(
  'differences.c',
  'inventory.c',
  'parcel.c',
  'pieces.c',
  'shipment.c',
  'store.c',
)
