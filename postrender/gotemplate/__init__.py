"""An evaluator of Go's text/template, with the common functions of Sprig and Helm."""
