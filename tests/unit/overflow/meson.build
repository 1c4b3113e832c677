foreach name : ['config', 'envelope', 'standing']
  unit_tests += {'overflow_' + name: files(name + '.c')}
endforeach
