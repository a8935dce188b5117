# For daylight. The numbers are of the 256 colours that nearly every terminal has.
version: 1
palette:
  paper: "231"
  ink: "235"
  muted: "241"
  line: "248"
  highlight: "254"
  accent: "25"
  good: "22"
  warning: "94"
  danger: "160"
styles:
  text: ink on paper
  strong: ink bold
  faint: muted
  accent: accent
  selected: on highlight bold
  good: good
  warning: warning
  danger: danger
  lost: danger underlined
  frame: line
  focused_frame: accent
  badge: accent reversed bold
  protected: danger
