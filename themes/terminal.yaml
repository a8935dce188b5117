# The terminal's own 16 colours on its own background. Every other theme inherits what it leaves out.
version: 1
styles:
  text: ""
  strong: bold
  faint: dim
  accent: cyan
  selected: reversed
  good: green
  warning: yellow
  danger: red
  lost: red underlined
  frame: dim
  focused_frame: cyan
  badge: cyan reversed bold
  protected: red
