"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.words.rules import WordRules

Pipeline = WordRules
