#compdef lanewise
# zsh completion for lanewise, which itself says what may come next: see src/cli/completion.h.

local -a answer choices
answer=(${(f)"$(${(Q)words[1]/#\~/$HOME} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})

case $answer[1] in
  words)
    choices=(${${${answer[2,-1]//:/\\:}%$'\t'}/$'\t'/:})
    _describe lanewise choices
    ;;
  files) compset -P '*[=@]'; _files ;;
  folders) compset -P '*='; _files -/ ;;
  program)
    local dashes=$words[(i)--]
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    ;;
esac
