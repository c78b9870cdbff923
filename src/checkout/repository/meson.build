sources += files(
  'blobs.c',
  'changes.c',
  'choice.c',
  'clone.c',
  'contents.c',
  'git_directory.c',
  'lfs_files.c',
  'listing.c',
  'mirror.c',
  'objects.c',
  'obtain.c',
  'submodules.c',
)
