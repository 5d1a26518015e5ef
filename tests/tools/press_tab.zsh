# Types each line of the standard input into an interactive shell, presses Tab, and prints the words
# that the shell then passes to kiln, as <one><two>. An X is typed after the Tab, to show whether a
# space followed. Usage: zsh -f press_tab.zsh bash|zsh|fish
zmodload zsh/zpty
export TERM=dumb HOME=$PWD XDG_CONFIG_HOME=$PWD/.config XDG_DATA_HOME=$PWD/.data
case $1 in
bash)
    start='bash --norc --noprofile -i'
    setup='eval "$(kiln completion bash)"; show() { printf "<%s>" "$@" >>typed; echo >>typed; }'
    ;;
zsh)
    start='zsh -f -i'
    setup='bindkey -e; unsetopt auto_list; autoload compinit; compinit -u -D; eval "$(kiln completion zsh)"'
    setup+='; show() { printf "<%s>" "$@" >>typed; echo >>typed; }'
    ;;
fish)
    start='fish --no-config -i'
    setup='kiln completion fish | source; function show; printf "<%s>" $argv >>typed; echo >>typed; end'
    ;;
esac

# Waits for the shell to finish a line, since what is typed ahead would miss the line editor.
enter() {
    zpty -w -n shell "$1; echo do''ne"$'\r'
    zpty -r shell seen '*done*ready:*'
}

: >typed
zpty shell $start
if [[ $1 == fish ]]; then
    enter "function fish_prompt; echo -n ready:; end; $setup"
else
    enter "PS1=ready:; $setup"
fi
while IFS= read -r line; do
    enter "kiln $line"$'\tX\C-ashow \C-e'
done
zpty -d shell
cut -c 7- typed
