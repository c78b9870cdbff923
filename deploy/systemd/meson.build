# Not libdir, which may name an architecture. systemd looks here under both /usr and /usr/local.
install_data('varroa.service', 'varroa-agent.service', install_dir: 'lib/systemd/system')
install_data('sysusers.conf', rename: 'varroa.conf', install_dir: 'lib/sysusers.d')
install_data('tmpfiles.conf', rename: 'varroa.conf', install_dir: 'lib/tmpfiles.d')
