- hosts: gpu
  become: true
  vars:
    nested: {b: [1, two, null], a: {c: true}}
    namespace: mine
    user: me
    number: "{{ 1 + 1 }}"
    gathered: "{% set found = [] %}{% for each in 'ab' %}{% set _ = found.append(each) %}{% endfor %}{{ found }}"
  tasks:
    - {name: a file, template: {src: expressions.j2, dest: /srv/expressions}}
    - name: inline
      copy:
        dest: /srv/inline
        content: |
          {{ 'gpu07' | regex_replace('^gpu(\d+)$', 'n\1') }} {{ 'a\nb' | length }} {{ number + 1 }} {{ gathered | last }}
          {% if true %}
            kept
          {% endif %}
    - {name: one line, copy: "content='a\\tb {{ 'c d' | upper }}\\n' dest={{ '/srv' }}/line mode={{ none | default(omit, true) }}"}
