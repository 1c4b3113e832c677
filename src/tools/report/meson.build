sources += files('excerpt.c', 'log_file.c', 'page.c', 'report.c', 'sample.c', 'skim.c', 'tally.c')
libraries += [dependency('jansson'), dependency('zlib'), dependency('libcrypto')]

embed = find_program('embed.sh')
foreach kind : ['html', 'css', 'js']
  sources += custom_target(input: 'page.' + kind, output: 'page_' + kind + '.c', capture: true,
                           command: [embed, 'page_' + kind, '@INPUT@'])
endforeach
