foreach name : ['config', 'envelope', 'standing', 'train']
  unit_tests += {'overflow_' + name: files(name + '.c')}
endforeach
