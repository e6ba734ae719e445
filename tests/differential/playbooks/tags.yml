- hosts: gpu
  gather_facts: false
  tasks:
    - {name: bare, debug: }
    - {name: a, debug: , tags: a}
    - {name: a and b, debug: , tags: [a, b]}
    - {name: always, debug: , tags: always}
    - {name: never, debug: , tags: [never, debug]}
- hosts: gpu
  gather_facts: false
  tags: b
  tasks:
    - {name: inherited, debug: }
