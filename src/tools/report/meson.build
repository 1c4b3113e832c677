sources += files('excerpt.c', 'listed_flows.c', 'lookups.c', 'page.c', 'report.c',
                 'sample.c', 'sensors.c', 'shell.c', 'skim.c', 'tally.c')
libraries += [dependency('jansson'), dependency('libcrypto')]

embed = find_program('embed.sh')
foreach kind, parts : {'html': 'page.html', 'css': 'page.css',
                       'js': ['text.js', 'events.js', 'alert.js', 'page.js']}
  sources += custom_target(input: parts, output: 'page_' + kind + '.c', capture: true,
                           command: [embed, 'page_' + kind, '@INPUT@'])
endforeach
