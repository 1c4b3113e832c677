# Numbers the protocols, and each folder's buffers and counters, in a header for each folder:
# numbers/FOLDER.h. A header is only rewritten when it changes, so a new row or a new protocol
# recompiles little more than its own folder. The C code asserts that the numbers fit.
shared_buffers = 32   # BUFFERS_SHARED
buffer_places = 128   # BUFFER_PLACES
next_counter = 640    # COUNTERS_SHARED
counter_block = 16    # spare numbers let a folder grow without moving the next one's

app_numbers = {}
foreach protocol, _ : protocols
  app_numbers += {protocol: 2 + app_numbers.keys().length()}
endforeach

generated = {}
every_header = ['#pragma once']
tables = {'buffers': [], 'counters': []}
places_taken = {}  # by protocol
page = 0
foreach folder : app_folders
  lines = ['#pragma once', '#include "sounder/proto.h"']

  # A folder's buffers come after those of the other folders that its protocols use.
  users = []
  set = '0'
  place = shared_buffers
  foreach protocol, folders : protocols
    if folder in folders
      users += protocol
      set += ' | APP_BIT(@0@)'.format(app_numbers[protocol])
      taken = places_taken.get(protocol, 0)
      place = taken > place ? taken : place
    endif
    if folder == folders[0]
      lines += '#define APP_@0@ ((enum app)@1@)'.format(protocol.to_upper(), app_numbers[protocol])
    endif
  endforeach
  lines += '#define APPS_@0@ (@1@)'.format(folder.to_upper(), set)

  page += 1
  next = {'buffers': page * buffer_places + place, 'counters': next_counter}
  foreach table, kind : {'buffers': 'buffer', 'counters': 'counter'}
    rows = folder / table + '.def'
    if not fs.exists('..' / rows)
      continue
    endif
    tables += {table: tables[table] + ['#include "@0@"'.format(rows)]}
    foreach row : fs.read('..' / rows).split('\n')
      if row.startswith(kind.to_upper() + '(')
        name = row.split(',')[0].replace('(', '_')
        lines += '#define @0@ ((enum @1@)@2@)'.format(name, kind, next[table])
        next += {table: next[table] + 1}
      endif
    endforeach
  endforeach

  place = next['buffers'] - page * buffer_places
  assert(place <= buffer_places, 'a protocol that uses @0@ has too many buffers'.format(folder))
  foreach protocol : users
    places_taken += {protocol: place}
  endforeach
  next_counter = (next['counters'] + counter_block - 1) / counter_block * counter_block
  generated += {folder + '.h': lines}
  every_header += '#include "numbers/@0@.h"'.format(folder)
endforeach

records = []
foreach protocol, number : app_numbers
  records += 'PROTOCOL(@0@, @1@)'.format(protocol, number)
endforeach
generated += {'all.h': every_header, 'protocols.def': records,
              'buffers.def': tables['buffers'], 'counters.def': tables['counters']}
foreach kind, names : {'preamble': preambles, 'upgrade': upgrades, 'announcer': announcers,
                       'keyword': keyword_folders}
  rows = []
  foreach name : names
    rows += 'ROW(@0@)'.format(name)
  endforeach
  generated += {kind + 's.def': rows}
endforeach

foreach name, lines : generated
  configure_file(input: 'lines.in', output: name, configuration: {'lines': '\n'.join(lines)})
endforeach
