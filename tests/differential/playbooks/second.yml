- hosts: all
  gather_facts: false
  vars: {whose: play}
  tasks:
    - {name: facts outlive their play, copy: {content: "{{ learnt }} {{ whose }} {{ said.rc }}", dest: ~/second}}
