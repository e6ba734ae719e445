- hosts: gpu
  become: true
  gather_facts: false
  tasks:
    - {name: after a last line with no end, lineinfile: {path: /srv/conf, line: w=4}}
    - {name: the last match, lineinfile: {path: /srv/conf, regexp: ^x=, line: x=9}}
    - {name: the first match, lineinfile: {path: /srv/conf, regexp: ^x=, line: x=0, firstmatch: true}}
    - {name: uncomment, lineinfile: path=/srv/alias regexp='^#?y=' line="y=2 two"}
    - {name: after, lineinfile: {path: /srv/conf, insertafter: '^\[a\]$', line: first=1}}
    - {name: before, lineinfile: {path: /srv/conf, insertbefore: '^\[', line: ""}}
    - {name: at the start, lineinfile: {path: /srv/conf, insertbefore: BOF, line: "# start"}}
    - {name: no anchor, lineinfile: {path: /srv/conf, insertafter: nothing, line: last=1}}
    - {name: backrefs, lineinfile: {path: /srv/conf, regexp: '^z=(\d)$', line: 'z=\1\1', backrefs: true}}
    - {name: plain text, lineinfile: {path: /srv/conf, search_string: "[b]", line: "[b] # second"}}
    - {name: remove, lineinfile: {path: /srv/conf, regexp: top, state: absent, mode: "0640"}}
    - {name: remove from no file, lineinfile: {path: /srv/none, line: x, state: absent}}
    - {name: no file, lineinfile: {path: /srv/none, line: x}, ignore_errors: true}
    - {name: create, lineinfile: {path: /srv/new/file, line: "{{ item }}", create: true, owner: guest}, loop: [a, b, a]}
    - name: a block
      blockinfile:
        path: /srv/conf
        insertafter: ^first
        block: |
          one
            two
    - name: a second block
      blockinfile: {path: /srv/conf, marker: "; {mark} b", block: three, insertbefore: ^w=, prepend_newline: true, append_newline: true}
    - {name: a new file, blockinfile: {path: /srv/other/file, block: "{{ item }}", create: true}, loop: [a, b]}
    - {name: a passing block, blockinfile: {path: /srv/new/file, block: x, insertbefore: BOF}}
    - {name: remove it, blockinfile: {path: /srv/new/file, state: absent}}
