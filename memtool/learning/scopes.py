from memtool.recall.projects import project_folder as project_folder
