# fish completion for lanewise, which itself says what may come next: see src/cli/completion.h.

function __lanewise_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    set -l answer ($program __complete $words[2..] "$word" 2>/dev/null)
    set -l kept (string match --regex '^.*[=@]' -- "$word")
    set -l path (string replace --regex '^.*[=@]' '' -- "$word")

    switch "$answer[1]"
        case words
            string join \n -- $answer[2..]
        case files
            string join \n -- "$kept"(__fish_complete_path "$path")
        case folders
            string join \n -- "$kept"(__fish_complete_directories "$path")
        case program
            set -l after (math (contains --index -- -- $words) + 1)
            complete --do-complete (string join ' ' -- (string escape -- $words[$after..]) "$word")
    end
end

complete --command lanewise --no-files --arguments '(__lanewise_complete)'
