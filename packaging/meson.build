# What `meson install` adds to the program. make-deb packs the same files, and a test compares them.
settings_folder = prefix / get_option('sysconfdir') / 'sounder'
manual_folder = prefix / get_option('datadir') / 'doc' / 'sounder'

# The unit and the settings name the package's folders.
relocate = ['sed', '-e', 's|/usr/bin/|@0@/|'.format(prefix / get_option('bindir')),
            '-e', 's|/etc/sounder/|@0@/|'.format(settings_folder),
            '-e', 's|/usr/share/|@0@/|'.format(prefix / get_option('datadir')), '@INPUT@']
configure_file(input: 'sounder.service', output: '@PLAINNAME@', command: relocate, capture: true,
               install_dir: 'lib/systemd/system')
settings = configure_file(input: 'sounder.yaml', output: '@PLAINNAME@', command: relocate,
                          capture: true)
meson.add_install_script('install-settings', settings, settings_folder)

install_data('sounder.sysusers', install_dir: 'lib/sysusers.d', rename: 'sounder.conf')
install_data('sounder.bash', install_dir: get_option('datadir') / 'bash-completion/completions',
             rename: 'sounder')
install_subdir('monitoring', install_dir: data_folder)
install_subdir('systemd', install_dir: data_folder)
install_subdir('../docs', install_dir: manual_folder, strip_directory: true)

# The program itself is asked for the text of its pages.
if not meson.is_cross_build()
  meson.add_install_script('manual.py', program.full_path(),
                           prefix / get_option('mandir') / 'man8', settings_folder, manual_folder)
endif

subdir('suricata/rules')
