sources += files('analysis.c', 'analysis_json.c', 'keyword_list.c')
sources += files('account.c', 'answer.c', 'answer_json.c', 'excerpt.c', 'explain.c', 'fates.c',
                 'measure.c', 'obstacles.c', 'profile.c', 'reference.c', 'review.c', 'show.c',
                 'watch.c', 'words.c')
